"""What makes traces. Each back end is a folder that declares a `LOADER`, and `registry` lists the folders."""
