"""The GAN paper's networks and losses."""
