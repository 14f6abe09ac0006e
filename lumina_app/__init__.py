"""Screen AC-OPF scenarios: predict, then prove."""
