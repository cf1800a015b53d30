tailrace_folder(pipelines USES tailrace_session yaml-cpp::yaml-cpp)
