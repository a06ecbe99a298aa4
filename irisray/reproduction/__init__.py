"""The GAN paper's tables, measured again."""
