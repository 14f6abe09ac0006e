"""One scenario, solved again so that it can be looked into and changed."""
