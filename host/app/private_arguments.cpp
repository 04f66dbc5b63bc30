#include "app/private_arguments.hpp"

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/whole_number.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>

namespace kernhost {
namespace {

std::string read_to_end(int descriptor) {
    std::string bytes;
    std::array<char, 4096> chunk{};
    while (const auto count = read(descriptor, chunk.data(), chunk.size())) {
        if (count > 0) {
            bytes.append(chunk.data(), static_cast<std::size_t>(count));
        } else if (errno != EINTR) {
            throw Error("cannot read from the parent process: {}", system_message(errno));
        }
    }
    return bytes;
}

} // namespace

std::string packed_arguments(std::span<const std::string> words) {
    std::string bytes;
    for (const auto& word : words.subspan(1)) bytes.append(word).push_back('\0');
    return bytes;
}

std::vector<std::string> with_private_arguments(std::vector<std::string> words) {
    if (words.size() < 2 || !words[1].starts_with(private_arguments_option)) return words;
    const auto number =
        parse_whole_number<std::uint16_t>(words[1].substr(private_arguments_option.size()));
    if (!number) return words;
    const FileDescriptor pipe(*number);
    const auto bytes = read_to_end(pipe.get());
    words.resize(1);
    for (std::size_t at = 0; at < bytes.size(); at += words.back().size() + 1) {
        words.emplace_back(&bytes[at]);
    }
    return words;
}

} // namespace kernhost
