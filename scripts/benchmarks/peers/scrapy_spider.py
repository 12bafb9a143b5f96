"""Saves the plain text of each page of one site."""

import scrapy
from scrapy.linkextractors import LinkExtractor


class TextSpider(scrapy.Spider):
    name = "text"
    links = LinkExtractor()

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        if not isinstance(response, scrapy.http.HtmlResponse):
            return
        yield {"url": response.url, "text": " ".join(response.xpath("//body//text()").getall())}
        folder = self.url.rpartition("/")[0] + "/"
        for url in {link.url.partition("#")[0] for link in self.links.extract_links(response)}:
            if url.startswith(folder):
                yield scrapy.Request(url)
