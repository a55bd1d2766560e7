"""From the config to the tasks, the jobs and the files that a run needs."""
