"""Pretrained encoders of text and pictures. PyTorch is imported only when one is used."""
