// No include guard: each inclusion looks at NDEBUG again.
#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...)                                                                                \
    ((__VA_ARGS__)                                                                                 \
         ? (void)0                                                                                 \
         : ::__kernhost::fail("assertion `" #__VA_ARGS__ "` failed", {__FILE__, __LINE__}))
#endif
