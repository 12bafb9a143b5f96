"""PDF, through PDFium: from glyphs and rules on pages to paragraphs, tables and headings."""
