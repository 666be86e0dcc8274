"""The stages of `anr-tree` and `anr-cascade`: project, route, regress and accumulate.

Every channel has a *parity*: mirroring the image left to right negates it or not (bit 0), and so
does mirroring it top to bottom (bit 1). Channels are ordered by parity, a quarter of them each.

A row of pixels is held in one of three ways:

- *plain*, as (channels, pixels);
- in *blocks*, as (pixels / 16, channels, 16), so that a vector holds 16 pixels of a channel;
- by *pixel*, as (pixels, channels), so that a vector holds 16 channels of a pixel.
"""
