/* The page, which tools/embed-page puts together from the folder `page` at build time. */
#pragma once

/* HTML with its style sheet and script. More elements may be added after it. */
extern const char web_page[];
/* The content security policy that it has, which allows that script and that style sheet alone. */
extern const char web_page_policy[];
