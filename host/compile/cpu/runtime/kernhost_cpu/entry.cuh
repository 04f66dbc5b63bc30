// Turns a kernel into an entry of the module's table.
#pragma once

namespace __kernhost {

// While the module loads, each kernel is entered once to report its __launch_bounds__. The rewriter
// starts every kernel with `if (probing) return report_bounds(...)`, where they can be evaluated.
static bool probing;
static unsigned reported_bounds;

inline void report_bounds(unsigned threads = kernhost_abi::max_block_threads, int = 0, int = 0) {
    reported_bounds =
        threads < kernhost_abi::max_block_threads ? threads : kernhost_abi::max_block_threads;
}

// The back end reads a parameter's place and type from this symbol's name.
template <int kernel, int offset, int size, class T> struct Parameter {
    __attribute__((used)) static void of(T) {}
};

template <int... indices> struct Indices {};
template <int count, int... indices> struct CountTo : CountTo<count - 1, count - 1, indices...> {};
template <int... indices> struct CountTo<0, indices...> : Indices<indices...> {};

template <class T> inline T argument_at(const unsigned char* bytes) {
    alignas(T) unsigned char aligned[sizeof(T)];
    __builtin_memcpy(aligned, bytes, sizeof(T));
    return *reinterpret_cast<T*>(aligned);
}

// The compiler does not know that its checks read these, and would put off storing them.
inline void publish_position() {
#ifdef __KERNHOST_CHECKED__
    __asm__ volatile("" : : "m"(block), "m"(blockDim), "m"(threadIdx) : "memory");
#endif
}

template <class... A> struct Signature {
    using Pointer = void (*)(A...);

    // The offset after the last parameter is the size of them all.
    static constexpr int offset_of(int index) {
        const int sizes[] = {sizeof(A)..., 0};
        const int alignments[] = {alignof(A)..., 1};
        int offset = 0;
        for (int i = 0; i < index; ++i) {
            offset += sizes[i];
            offset += (alignments[i + 1] - offset % alignments[i + 1]) % alignments[i + 1];
        }
        return offset;
    }

    template <Pointer kernel> static void run_threads(kernhost_abi::Block* given, A... arguments) {
        gridDim = {given->grid_size.x, given->grid_size.y, given->grid_size.z};
        blockDim = {given->block_size.x, given->block_size.y, given->block_size.z};
        blockIdx = {given->block_index.x, given->block_index.y, given->block_index.z};
        uint3 thread = {given->first_thread.x, given->first_thread.y, given->first_thread.z};
        for (;;) {
            threadIdx = thread;
            publish_position();
            kernel(arguments...);
            if (given->scheduled) return;
            if (++thread.x < blockDim.x) continue;
            thread.x = 0;
            if (++thread.y < blockDim.y) continue;
            thread.y = 0;
            if (++thread.z == blockDim.z) return;
        }
    }

    template <Pointer kernel, int... offsets> static void run(kernhost_abi::Block* given) {
        block = given;
        publish_position();
        run_threads<kernel>(given, argument_at<A>(given->arguments + offsets)...);
    }

    template <int number, Pointer kernel, int... indices>
    static kernhost_abi::KernelEntry entry(const char* symbol, Indices<indices...>) {
        const bool described[] = {
            &Parameter<number, offset_of(indices), sizeof(A), A>::of != nullptr..., true};
        (void)described;

        constexpr int argument_bytes = offset_of(sizeof...(A));
        void (*const volatile start)(kernhost_abi::Block*) = run<kernel, offset_of(indices)...>;
        const unsigned char zeros[argument_bytes + 1] = {};
        kernhost_abi::Block probe{};
        probe.scheduled = true;
        probe.arguments = zeros;
        probing = true;
        start(&probe); // Through a volatile pointer, or the kernel would be compiled twice.
        block = nullptr;
        publish_position();
        probing = false;
        return {symbol, start, argument_bytes, reported_bounds};
    }

    template <int number, Pointer kernel>
    static kernhost_abi::KernelEntry entry(const char* symbol) {
        return entry<number, kernel>(symbol, CountTo<sizeof...(A)>{});
    }
};

template <class... A> Signature<A...> signature_of(void (*)(A...));

} // namespace __kernhost
