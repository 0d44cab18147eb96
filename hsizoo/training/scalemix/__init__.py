"""How ScaleMix learns: a closed-form teacher is fitted to the labels, and the head copies it."""
