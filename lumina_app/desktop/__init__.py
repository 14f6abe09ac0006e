"""The interactive application in a browser window, served to this user alone."""
