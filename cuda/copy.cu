// A small copy by one thread block, which does not queue behind the large ones that a copy engine is busy with.
extern "C" __global__ void copy_words(unsigned* to, const unsigned* from, unsigned long long count) {
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i];
}
