add_component(device kernhost_core)
