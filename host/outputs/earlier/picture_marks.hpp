#pragma once

#include "outputs/earlier/file_marks.hpp"

namespace kernhost {

/// A comment inside each JPEG or PNG file, with the hash of the rest of it.
class PictureMarks final : public FileMarks {
public:
    [[nodiscard]] FileMark read(const fs::path& file) const override;
    void write(const fs::path& file, std::string bytes, const FileMark& mark) override;
};

} // namespace kernhost
