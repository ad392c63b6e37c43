/* The web page's files, which are in src/http/page. */
#ifndef DN_HTTP_PAGE_H
#define DN_HTTP_PAGE_H

#define DN_PAGE_SCRIPT(X, name) X(name, "/page/" #name ".js", #name ".js", "text/javascript")

/* A name in C, the address, the file and its type. */
#define DN_PAGE_FILES(X)                                                                           \
    X(index, "/", "index.html", "text/html")                                                       \
    X(style, "/page/style.css", "style.css", "text/css")                                           \
    X(icon, "/page/icon.svg", "icon.svg", "image/svg+xml")                                         \
    DN_PAGE_SCRIPT(X, api)                                                                         \
    DN_PAGE_SCRIPT(X, dom)                                                                         \
    DN_PAGE_SCRIPT(X, field)                                                                       \
    DN_PAGE_SCRIPT(X, form)                                                                        \
    DN_PAGE_SCRIPT(X, job)                                                                         \
    DN_PAGE_SCRIPT(X, json)                                                                        \
    DN_PAGE_SCRIPT(X, main)                                                                        \
    DN_PAGE_SCRIPT(X, nodes)                                                                       \
    DN_PAGE_SCRIPT(X, preview)                                                                     \
    DN_PAGE_SCRIPT(X, queue)                                                                       \
    DN_PAGE_SCRIPT(X, viewer)                                                                      \
    DN_PAGE_SCRIPT(X, words)

#endif
