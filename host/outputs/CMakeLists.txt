add_component(outputs kernhost_pipeline)
embed_folder(kernhost_outputs live_page_files "${CMAKE_CURRENT_SOURCE_DIR}/live/page")
