Import:
  - configs/oast/metafile.yml
