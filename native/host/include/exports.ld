/* Keeps the standard library's templates, which ask to be exported, from holding host code in a module. */
{ global: __gpu_offload_module; local: *; };
