tailrace_folder(connectors USES tailrace_plan tailrace_delta tailrace_state PkgConfig::rdkafka
                                roaring::roaring)
