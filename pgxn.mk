# The targets that `pgxn install` and `pgxn uninstall` call, with PG_CONFIG set.
.PHONY: all install uninstall

all: build-all

install: install-pg

uninstall:
	rm -f '$(DESTDIR)$(shell $(PG_CONFIG) --pkglibdir)/pg_psi.so'
	cd '$(DESTDIR)$(shell $(PG_CONFIG) --sharedir)/extension' && rm -f pg_psi.control pg_psi--*.sql
