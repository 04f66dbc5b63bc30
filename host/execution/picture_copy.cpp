#include "execution/picture_copy.hpp"

namespace kernhost {
namespace {

bool is_lent(const Image& image) {
    return dynamic_cast<const LentPicture*>(image.buffer.get()) != nullptr;
}

} // namespace

PlaneExtent extent_of_plane(const Image& image, std::size_t plane) {
    const auto where = image.descriptor();
    const auto size = image.layout.plane(plane);
    return {where.planes.at(plane), (size.height - 1) * where.pitches.at(plane) + size.row_bytes()};
}

void copy_picture(const std::shared_ptr<Stream>& stream, const Image& destination,
                  const Image& source) {
    const auto& layout = source.layout;
    const auto to = destination.descriptor();
    const auto from = source.descriptor();
    const std::array<Operand, 2> operands{
        {{destination.buffer, Access::write}, {source.buffer, Access::read}}};
    with_operands(stream, operands, [&] {
        if (!is_lent(destination) && !is_lent(source)) {
            stream->submit(Copy{to.planes[0], from.planes[0], layout.bytes()});
            return;
        }
        for (std::size_t index = 0; index < layout.plane_count(); ++index) {
            const auto plane = layout.plane(index);
            stream->submit(Copy{to.planes.at(index), from.planes.at(index), plane.row_bytes(),
                                plane.height, static_cast<std::size_t>(to.pitches.at(index)),
                                static_cast<std::size_t>(from.pitches.at(index))});
        }
    });
}

} // namespace kernhost
