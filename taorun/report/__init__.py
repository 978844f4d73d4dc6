"""Pages for people: a run or a sweep as one offline HTML file, or as Markdown for a forum."""
