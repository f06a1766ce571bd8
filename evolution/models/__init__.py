"""The rows of runs, and of what people make beside them."""

from evolution.models.lessons import Lesson
from evolution.models.runs import Candidate, Event, FinalTest, Generation, Patch, Run, ToolStep
from evolution.models.workbench import Comment, Comparison, Draft, Play, Share

__all__ = [
    "Candidate",
    "Comment",
    "Comparison",
    "Draft",
    "Event",
    "FinalTest",
    "Generation",
    "Lesson",
    "Patch",
    "Play",
    "Run",
    "Share",
    "ToolStep",
]
