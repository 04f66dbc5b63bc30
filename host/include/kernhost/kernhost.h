/* kernhost's C interface. C++ programs may prefer <kernhost/kernhost.hpp>. */
#ifndef KERNHOST_KERNHOST_H
#define KERNHOST_KERNHOST_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */

#ifdef __cplusplus
extern "C" {
#endif

#define KH_API __attribute__((visibility("default")))

typedef struct kh_error kh_error;
typedef struct kh_pipeline kh_pipeline;

/* One of `kernhost run`'s options, named without its dashes: "source", "model", "set", "out",
 * "max-frames", "device" or "site". */
typedef struct kh_option {
    const char* name;
    const char* value;
} kh_option;

/* Takes one frame's record as JSON, valid until it returns. Calls come one at a time, in order
 * within each source, on a thread of the pipeline's. */
typedef void (*kh_record_callback)(void* user, const char* record);

/* As in "0.1.0". */
KH_API const char* kh_version(void);

/* A function that can fail returns NULL, or an error that the caller frees. */
KH_API const char* kh_error_message(const kh_error* error);
/* 2 for wrong input, 1 for any other failure. */
KH_API int kh_error_status(const kh_error* error);
KH_API void kh_error_free(kh_error* error);

/* Loads and compiles a pipeline file, or a shipped pipeline by name. */
KH_API kh_error* kh_pipeline_open(const char* pipeline, const kh_option* options, int option_count,
                                  kh_pipeline** opened);
/* Runs the sources to their end, writing the outputs. `on_record` may be NULL. */
KH_API kh_error* kh_pipeline_run(kh_pipeline* pipeline, kh_record_callback on_record, void* user);
/* Makes kh_pipeline_run finish the frames that it has read, and return. Any thread may call it. */
KH_API void kh_pipeline_stop(kh_pipeline* pipeline);
KH_API void kh_pipeline_free(kh_pipeline* pipeline);

/* The whole command line. Unlike the rest, it handles signals, forks, and may end the process. */
KH_API int kh_main(int argc, char** argv);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
