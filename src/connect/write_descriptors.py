"""Writes Spark Connect's protocol as a FileDescriptorSet, from the installed PySpark client."""

import sys
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet, FileOptions
from pyspark.sql.connect.proto import base_pb2


def add(file: FileDescriptor, files: FileDescriptorSet) -> None:
    if any(known.name == file.name for known in files.file):
        return
    for dependency in file.dependencies:
        add(dependency, files)
    described = files.file.add()
    file.CopyToProto(described)
    if file.package == "spark.connect":
        # Plans are small, and the faster generated code takes minutes to compile.
        described.options.optimize_for = FileOptions.CODE_SIZE


if __name__ == "__main__":
    descriptors = FileDescriptorSet()
    add(base_pb2.DESCRIPTOR, descriptors)
    Path(sys.argv[1]).write_bytes(descriptors.SerializeToString())
