// The script of the page that `tandem eval --report` writes. vite.config.ts builds it apart from the site.

import { render } from 'preact';
import { PAGE_DATA_ID, type PageData } from '../../../src/report/page-data.ts';
import { ReportPage } from './page.tsx';
import '../style.css';

const data: PageData = JSON.parse(document.getElementById(PAGE_DATA_ID)!.textContent);
document.title = `${data.model} on ${data.data}: Tandem report`;
render(<ReportPage {...data} />, document.body.appendChild(document.createElement('main')));
