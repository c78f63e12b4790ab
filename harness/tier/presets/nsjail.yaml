# The real program. Without a file of the user's it gets nsjail.cfg, from this folder.
command: nsjail
