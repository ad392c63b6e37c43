/* Files built into the program. */
#ifndef DN_HTTP_EMBED_H
#define DN_HTTP_EMBED_H

/* Defines name as a text file's contents, terminated. path starts at the top of the tree; the
 * Makefile's EMBEDDED lists such files. */
#define DN_EMBED(name, path)                                                                       \
    __asm__(".pushsection .rodata\n"                                                               \
            ".global " #name "\n"                                                                  \
            ".hidden " #name "\n" #name ":\n"                                                      \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses) */

#endif
