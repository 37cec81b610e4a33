"""What every model needs: the worker, the device, its files, and loading."""
