"""What every package uses: the error type, progress reports, number and text formatting, and the network switch."""
