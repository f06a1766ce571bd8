"""How the packages above hear of a forgetting. Each is sent with `affected`, and gets notes for people back."""

from django.dispatch import Signal

stopping = Signal()  # end the work that holds the text
clearing = Signal()  # remove what that work stored
