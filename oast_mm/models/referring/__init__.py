"""ReferFormer's own layers. B counts clips, T frames, Q queries, L tokens and C channels."""
