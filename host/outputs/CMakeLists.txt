add_component(outputs kernhost_spec kernhost_media_encode)
embed_folder(kernhost_outputs live_page_files "${CMAKE_CURRENT_SOURCE_DIR}/live/page")
