"""One trial of `choose_training_device`, in a process of its own."""
