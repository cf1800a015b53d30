set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(protos base catalog commands common expressions ml ml_common pipelines relations types)
list(TRANSFORM protos PREPEND spark/connect/)
list(TRANSFORM protos APPEND .proto OUTPUT_VARIABLE proto_files)
list(APPEND protos rich_status)
list(TRANSFORM protos REPLACE "(.+)" "${generated}/\\1.pb.cc" OUTPUT_VARIABLE proto_sources)

add_custom_command(
  OUTPUT ${proto_sources}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND python ${CMAKE_CURRENT_SOURCE_DIR}/write_descriptors.py descriptors.bin
  COMMAND protobuf::protoc --descriptor_set_in=descriptors.bin --cpp_out=${generated} ${proto_files}
  COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${generated} rich_status.proto
  DEPENDS write_descriptors.py rich_status.proto ${PROJECT_SOURCE_DIR}/requirements.txt)

add_library(tailrace_protocol STATIC ${proto_sources})
set_target_properties(tailrace_protocol PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(tailrace_protocol SYSTEM PUBLIC ${generated})
target_compile_options(tailrace_protocol PRIVATE -w)
target_link_libraries(tailrace_protocol PUBLIC protobuf::libprotobuf)

tailrace_folder(connect USES tailrace_pipelines tailrace_protocol gRPC::grpc++ OpenSSL::Crypto)
