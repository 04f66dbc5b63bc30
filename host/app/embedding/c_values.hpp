#pragma once

#include "app/job.hpp"
#include "execution/application/pushed_picture.hpp"

#include <kernhost/kernhost.h>

// The C interface's structs, checked and turned into the host's and back. Wrong ones throw
// InputError.

namespace kernhost {

struct EmbeddingOptions {
    JobOptions job;
    std::vector<std::string> inputs;
    bool watch = true;
};

EmbeddingOptions to_options(const char* pipeline, const kh_option* options, int count);
/// As "STAGE.PARAM=VALUE".
std::vector<std::string> to_settings(const kh_option* params, int count);

GivenPicture to_picture(const kh_frame& frame);
kh_frame from_picture(const Image& image);

/// With no buffer.
Array to_array(const kh_array& array);
/// Leaves `size` and `read_only` alone.
void describe_array(const Array& array, kh_array& description);
void check_struct_size(const kh_array& array);

} // namespace kernhost
