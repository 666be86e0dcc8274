"""What every part shares: images, grids, boxes, errors and threads."""
