"""Other libraries' circuits and observables."""
