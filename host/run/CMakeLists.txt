add_component(run kernhost_execution)
