/* Tunes malloc for reading, which fills tens of megabytes once and then looks all over them. */
#pragma once

/*
 * Puts the start of the heap in huge pages, where the kernel offers them. That saves thousands of
 * page faults, and a TLB miss on most lookups. Only the pages that get used take memory.
 */
void heap_use_huge_pages(void);
