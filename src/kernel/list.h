/* Every kernel. NAME takes a struct dn_NAME_args, and each back end implements all of them. */
#ifndef DN_KERNEL_LIST_H
#define DN_KERNEL_LIST_H

// clang-format off
#define DN_KERNELS(X) \
    X(survey) \
    X(similar) \
    X(groups) \
    X(finish) \
    X(sample) \
    X(pyramid) \
    X(match) \
    X(track) \
    X(opponent) \
    X(nlmeans) \
    X(fastnlm) \
    X(bilateral) \
    X(warp) \
    X(knn) \
    X(nr3d) \
    X(unpack) \
    X(pack)
// clang-format on

struct dn_stream;

#define DN_KERNEL_ARGS(name) struct dn_##name##_args;
DN_KERNELS(DN_KERNEL_ARGS)

/* A kernel reads its arguments before it returns, and may do its work later. */
struct dn_kernels {
#define DN_KERNEL_FIELD(name) void (*(name))(struct dn_stream *, const struct dn_##name##_args *);
    DN_KERNELS(DN_KERNEL_FIELD)
};

#endif
