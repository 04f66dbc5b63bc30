add_component(core Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(log.cpp PROPERTIES COMPILE_DEFINITIONS "SPDLOG_FMT_EXTERNAL;FMT_HEADER_ONLY")
