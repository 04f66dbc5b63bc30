// The build's way to write the format that the launcher reads.

#include "payload/archive.hpp"
#include "payload/host_loader.hpp"
#include "payload/pieces.hpp"
#include "payload/single_file.hpp"

#include <span>

int main(int argc, char** argv) {
    using namespace kernhost;
    try {
        const std::vector<std::string> words(argv + 1, argv + argc);
        if (words.size() == 4 && words[0] == "archive") {
            write_file_atomically(words[1], payload::pack_folder(words[2], std::stoi(words[3])));
        } else if (words.size() == 5 && words[0] == "label") {
            using enum payload::Unpacking;
            const auto when = words[4] == "on-demand" ? on_demand : at_start;
            write_file_atomically(words[1],
                                  payload::piece_label(words[3], when, fs::file_size(words[2])));
        } else if (words.size() >= 4 && words[0] == "join") {
            std::string archive;
            for (const auto& part : std::span(words).subspan(3)) archive += read_file(part);
            write_file_atomically(words[1],
                                  payload::make_single_file(read_file(words[2]), archive));
        } else {
            throw Error("usage: packer archive OUT FOLDER LEVEL\n"
                        "       packer label OUT ARCHIVE NAME at-start|on-demand\n"
                        "       packer join OUT LAUNCHER [LABEL] ARCHIVE...");
        }
        return 0;
    } catch (const std::exception& failure) {
        payload::report_failure(failure.what());
        return 1;
    }
}
