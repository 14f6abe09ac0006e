"""The compiled core. Each kernel reads as scalar code and works on one scenario per vector lane."""
