"""The crawl loop, and the strategies that steer it."""
