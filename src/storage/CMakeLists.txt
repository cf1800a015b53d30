tailrace_folder(storage USES tailrace_base aws-cpp-sdk-s3 aws-cpp-sdk-core Azure::azure-identity
                             Azure::azure-storage-blobs)
