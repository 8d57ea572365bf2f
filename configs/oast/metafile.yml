Collections:
  - Name: OAST
    Metadata:
      Training Data:
        - DAVIS-2016
        - ECSSD
        - DUTS-TR
      Architecture:
        - DINOv2
        - Optical Flow
        - Mean Teacher
    Paper:
      Title: Unsupervised Video Object Segmentation with Online Adversarial Self-Tuning
    README: configs/oast/README.md
Models:
  - Name: fast
    In Collection: OAST
    Config: configs/oast/fast.py
    Weights: oast_mm/weights/fast.safetensors
    Metadata:
      FPS: 23.63
      Inference Hardware: 2 cores of an AMD EPYC (Zen 5)
    Results:
      - Task: Unsupervised Video Object Segmentation
        Dataset: DAVIS-2016
        Metrics:
          J&F: 79.0
          J: 79.1
          F: 79.0
  - Name: balanced
    In Collection: OAST
    Config: configs/oast/balanced.py
    Weights: oast_mm/weights/balanced.safetensors
    Metadata:
      FPS: 3.75
      Inference Hardware: 2 cores of an AMD EPYC (Zen 5)
    Results:
      - Task: Unsupervised Video Object Segmentation
        Dataset: DAVIS-2016
        Metrics:
          J&F: 90.6
          J: 90.1
          F: 91.1
  - Name: best
    In Collection: OAST
    Config: configs/oast/best.py
    Weights: oast_mm/weights/balanced.safetensors
    Metadata:
      FPS: 1.32
      Inference Hardware: 2 cores of an AMD EPYC (Zen 5)
    Results:
      - Task: Unsupervised Video Object Segmentation
        Dataset: DAVIS-2016
        Metrics:
          J&F: 90.7
          J: 90.0
          F: 91.4
