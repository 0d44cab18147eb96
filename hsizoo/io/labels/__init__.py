"""Label files, put on a cube's grid. One module reads each kind."""
