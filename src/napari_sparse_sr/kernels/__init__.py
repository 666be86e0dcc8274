"""The compiled steps of a stage: project, route, regress and accumulate."""
