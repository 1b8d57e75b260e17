"""`isw` and `none`, and the share-wise gadgets of all schemes whose shares add up to the secret."""
