"""The client of Taskward, a supervisor of background tasks."""
