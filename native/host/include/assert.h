// Like the C library's, it follows NDEBUG anew each time it is included.
#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : __gpu_offload_assertion(#__VA_ARGS__, __FILE__, __LINE__))
#endif
