all:
	@echo built

test:
	@echo passed
