scdoc = find_program('scdoc', required: false, native: true)
if not scdoc.found()
  subdir_done()
endif

pages = []
foreach page : ['tracectl.1', 'tracerd.conf.5', 'tracerd.8']
  pages += custom_target(page, input: page + '.scd', output: page,
    command: scdoc, feed: true, capture: true,
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
alias_target('man-pages', pages)
